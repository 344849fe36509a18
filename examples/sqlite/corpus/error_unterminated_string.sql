SELECT 'never closed, 2;
