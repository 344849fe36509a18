var P = new Proxy(function () {}, {
  apply: function (f, self, args) { return args.length; },
  construct: function (f, args) { return { v: args[0] }; }
});
P(1, 2) + new P(5).v;
