[(1.005).toFixed(2), (-0.5).toFixed(0), (1e21).toFixed(3), (99.99).toFixed(1)];
