throw { code: 7, toString: function () { return 'custom ' + this.code; } };
