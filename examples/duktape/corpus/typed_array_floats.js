var f = new Float32Array([0.1, 1e40]), d = new Float64Array(f);
d[0] + ' ' + d[1] + ' ' + d[2];
