function Shape(n) { this.n = n; this.direct = new.target === Shape; }
function Square() { Shape.call(this, 4); }
Square.prototype = Object.create(Shape.prototype);
[new Square() instanceof Shape, new Shape(3).direct];
