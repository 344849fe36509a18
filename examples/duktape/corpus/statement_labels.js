var n = 0;
outer: for (var i = 0; i < 4; i++) {
  for (var j = 0; ; j++) { if (j > i) continue outer; if (i === 3) break outer; n++; }
}
n;
