'\x41\u0042\u{43}\103\0\b\f\v\'' + "line\
continued";
