const { reporters } = require("mocha");

/** Mocha's usual report, ending with one line that has no colour and is there even when nothing failed. */
module.exports = class TallyReporter extends reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    runner.once("end", () => {
      if (options.reporterOption?.note) console.log(options.reporterOption.note);
      console.log(`${this.stats.passes} passed, ${this.stats.failures} failed`);
    });
  }
};
