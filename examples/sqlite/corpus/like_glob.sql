SELECT '50%' LIKE '_0!%' ESCAPE '!', 'file.c' GLOB '*.[a-h]', 'x' NOT GLOB '[^x]?';
