name: adoption
description: A cluster that was made elsewhere, taken over as it is
runtime: nodejs
main: index.ts
