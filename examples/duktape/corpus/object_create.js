var o = Object.create({ base: 1 }, { own: { value: 2, writable: true } });
[o.base, o.hasOwnProperty('base'), o.propertyIsEnumerable('own')];
