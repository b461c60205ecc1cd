import js from '@eslint/js';
import globals from 'globals';

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, 'readonly']));

export default [
  { ignores: ['build/', 'data/'] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      curly: 'error',
      eqeqeq: 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  {
    files: ['src/server/http/page/*.js'],
    languageOptions: { sourceType: 'script', globals: globals.browser },
  },
  {
    files: ['**/*.mongosh.js'],
    languageOptions: { sourceType: 'script', globals: readonly('db', 'print', 'printjson', 'sleep', 'EJSON') },
  },
];
