/(['"])(.*?)\1/.exec('say "hi" twice')[2];
