/* block
   comment */ var a = 1
const b = 2 // line comment
a
++a
debugger
;(function () { return
  b })()
