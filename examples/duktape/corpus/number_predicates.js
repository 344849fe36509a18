[Number.isInteger(2.5), Number.isSafeInteger(9007199254740992), isNaN('x'), isFinite(1 / 0)];
