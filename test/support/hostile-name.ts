/** A name that would be code in TypeScript, Python or Pulumi's YAML, if it were not kept as text. */
export const HOSTILE_NAME = `a"); boom(); //\\ \${pulumi.cwd} $$ {x} '# é: 😀`;
