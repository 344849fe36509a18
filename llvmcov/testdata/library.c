int library_score(int c) {
  if (c == 'a') return 1;
  return c > 'm' ? 2 : 3;
}
