name: pulumi-cks
description: Runs the first example from the root of a checkout
runtime: nodejs
# Without `main`, Pulumi would run the library itself as the program, and find no resource in it.
main: examples/separate-pool/index.ts
