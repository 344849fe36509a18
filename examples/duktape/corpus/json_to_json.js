JSON.stringify([{ toJSON: function () { return 7; } }, new Date(0), new Number(1), undefined]);
