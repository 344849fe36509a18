'use strict';
with (Math) { floor(1.5); }
