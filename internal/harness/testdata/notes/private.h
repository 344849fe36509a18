int note_private(int n);
