const browser = `addEventListener atob Blob document Event getSelection history location matchMedia navigator Node performance
  scrollTo scrollX scrollY setTimeout TextDecoder URL URLSearchParams window`.split(/\s+/);
const rules = `eqeqeq no-const-assign no-dupe-keys no-eval no-fallthrough no-implied-eval no-redeclare no-undef
  no-unreachable no-unsafe-optional-chaining no-unused-vars no-useless-escape no-var prefer-const`.split(/\s+/);

export default [{
  languageOptions: { sourceType: "script", globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
  rules: Object.fromEntries(rules.map((name) => [name, "error"])),
}];
