[(255).toString(16), (-0.75).toString(2), (1e9).toString(36)];
