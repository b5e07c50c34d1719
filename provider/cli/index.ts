/** The arguments of `pulumi-cks`. */
import { writeFileSync } from "node:fs";
import { Argument, Command, CommanderError, Option } from "commander";
import { messageOf, printable } from "../model/text";
import { VERSION } from "../model/version";
import type { Properties } from "../service/arguments/inputs";
import { ACCESS, accessIn } from "./access";
import { adopt } from "./adopt";
import { doctor } from "./doctor";
import { list, type Subject, SUBJECTS } from "./list";
import { type Language, LANGUAGES } from "./programs";
import type { World } from "./read-only";
import { Report } from "./report";
import { COULD_NOT_LOOK, run, type Terminal } from "./run";
import { status } from "./status";

const ABOUT = `Looks at Apache CloudStack Kubernetes Service clusters. It only reads, and needs no Pulumi.

It takes the same credentials as the provider: CLOUDSTACK_API_URL, CLOUDSTACK_API_KEY and
CLOUDSTACK_SECRET_KEY, or a profile in cloudstack.ini or in CloudMonkey's configuration.`;

const CLUSTER = "the cluster's name or id";

/** Resolves with the exit code. */
export async function commandLine(args: readonly string[], world: World, terminal: Terminal): Promise<number> {
  let exitCode = 0;
  const program = new Command("pulumi-cks")
    .description(ABOUT)
    .version(VERSION)
    .exitOverride()
    .showHelpAfterError("Add --help for the options and examples.")
    .configureHelp({ helpWidth: 100, showGlobalOptions: true })
    .configureOutput({
      writeOut: (text) => terminal.stdout.write(text),
      writeErr: (text) => terminal.stderr.write(text.split("\n").map(printable).join("\n")),
    })
    .option("--json", "print JSON");
  for (const [flags, , text] of ACCESS) program.option(flags, text);
  const examples = (...lines: string[]): string =>
    `\nExamples:\n${lines.map((line) => `  pulumi-cks ${line}`).join("\n")}`;
  program.addHelpText(
    "after",
    examples("list", "status prod", "doctor prod --report report.json", "adopt prod > index.ts"),
  );
  const shared = (): { json: boolean; access: Properties } => {
    const options = program.opts<Properties>();
    return { json: options.json === true, access: accessIn(options) };
  };

  program
    .command("list")
    .description("list the clusters, the offerings and the Kubernetes versions")
    .addArgument(new Argument("[what]", "only one of the lists").choices(SUBJECTS))
    .option("--zone <name>", "only what this zone has")
    .addHelpText("after", examples("list", "list offerings --zone zone-1", "list clusters --project team-a --json"))
    .action(async (what: Subject | undefined, filter: { zone?: string }) => {
      const { json, access } = shared();
      const inputs = Object.fromEntries(
        Object.entries({ ...access, ...filter }).filter(([key]) => key !== "kubernetes" && key !== "ssh"),
      );
      ({ exitCode } = await run(world, terminal, json, (context) => list(context, what ? [what] : SUBJECTS, inputs)));
    });

  program
    .command("status")
    .description("show a cluster's state, its pools and nodes, and why it is in Alert")
    .argument("<cluster>", CLUSTER)
    .addHelpText("after", examples("status prod", "status prod --profile staging --json"))
    .action(async (cluster: string) => {
      const { json, access } = shared();
      ({ exitCode } = await run(world, terminal, json, (context) => status(context, cluster, access)));
    });

  program
    .command("doctor")
    .description("check that pulumi-cks can work with this cloud, and what it can do to a cluster")
    .argument("[cluster]", CLUSTER)
    .option("--report <file>", "also write a bug report, without keys, names, addresses or user data")
    .addHelpText("after", "\nThe exit code is 0 with no error, 1 with an error, and 2 if it could not look.")
    .addHelpText("after", examples("doctor", "doctor prod", "doctor prod --report report.json"))
    .action(async (cluster: string | undefined, { report: file }: { report?: string }) => {
      const [{ json, access }, report] = [shared(), new Report()];
      const watched = file === undefined ? world : { ...world, send: report.recording(world.send) };
      const result = await run(watched, terminal, json, (context) => doctor(context, cluster, access));
      exitCode = result.exitCode;
      if (file === undefined) return;
      try {
        writeFileSync(file, report.text(result.data, result.error));
        terminal.stderr.write(`The report is in ${printable(file)}. Read it before you send it.\n`);
      } catch (error) {
        terminal.stderr.write(`error: The report could not be written. ${printable(messageOf(error))}\n`);
        exitCode = COULD_NOT_LOOK;
      }
    });

  program
    .command("adopt")
    .description("print the program that takes over an existing cluster as it is")
    .argument("<cluster>", CLUSTER)
    .addOption(new Option("-l, --language <name>", "the program's language").choices(LANGUAGES).default("typescript"))
    .addHelpText(
      "after",
      examples(
        "adopt prod > index.ts",
        "adopt prod --language python > __main__.py",
        "adopt prod --language yaml > Pulumi.yaml",
      ),
    )
    .action(async (cluster: string, { language }: { language: Language }) => {
      const { json, access } = shared();
      ({ exitCode } = await run(world, terminal, json, (context) => adopt(context, cluster, language, access)));
    });

  try {
    await program.parseAsync(args, { from: "user" });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    // 1 is the doctor's verdict, so a mistyped command must not give it.
    return error.exitCode === 0 ? 0 : COULD_NOT_LOOK;
  }
}
