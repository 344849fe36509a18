['Stra\u00dfe'.toUpperCase(), '\u039f\u0394\u039f\u03a3'.toLowerCase(), 'Ab'.toLocaleUpperCase()];
