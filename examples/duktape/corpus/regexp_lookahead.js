[/\w+(?=!)/.exec('hey you!'), /^(?!un)\w+/.test('undo')];
