var o = Object.defineProperty({}, 'k', { value: 1, configurable: true });
Object.defineProperty(o, 'k', { get: function () { return 2; }, enumerable: true });
Object.keys(Object.getOwnPropertyDescriptor(o, 'k'));
