const { createRequire } = require("node:module");
const path = require("node:path");

/** A file of the SDK that the program in `folder` uses, which need not be this checkout's. */
exports.resolveInProgramSdk = (folder, file) => {
  try {
    return createRequire(path.resolve(folder) + path.sep).resolve(`@pulumi/pulumi/${file}`);
  } catch (cause) {
    throw new Error(`@pulumi/pulumi is not installed for the program in ${folder}. Run \`npm install\` there.`, {
      cause,
    });
  }
};
