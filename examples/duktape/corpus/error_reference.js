var total = 1;
total += notDeclared * 2;
