return string.format("%5d %-4s %.2f %x %q %g", 42, "ab", 1 / 3, 255, "a\n", 1e20)
