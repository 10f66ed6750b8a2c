import js from "@eslint/js";

// tsc knows the browser's globals, and checks every name.
export default [js.configs.recommended, { rules: { "no-undef": "off" } }];
