try { throw new RangeError('too far'); } catch (e) {
  [e.name, e.lineNumber, e.fileName, e.stack.length > 0, e instanceof Error];
}
