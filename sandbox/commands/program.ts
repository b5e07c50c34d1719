import { Command, CommanderError, InvalidArgumentError } from "commander";
import { Breakage } from "./breakage";
import { listClusters, seed, type SeedOptions } from "./clusters";
import { findVm, type Sandbox } from "./vm-names";

export interface Outcome {
  stdout: string;
  stderr: string;
  exitCode: number;
}

const MOST_NODES = 100;
const VM_HELP = "a VM's name or id, or a short form such as worker-2 or legacy/worker-2";
const EXAMPLES = `
A VM is given by its name, its id, or the short form that \`cks-sandbox list\` shows.
Each command returns once its effect can be seen.

Examples:
  cks-sandbox seed legacy --workers 3
  cks-sandbox stop-vm legacy/worker-2
  cks-sandbox mend legacy/worker-2`;

function nodeCount(given: string): number {
  if (/^[1-9]\d*$/.test(given) && Number(given) <= MOST_NODES) return Number(given);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${MOST_NODES}.`);
}

/** Runs one command line of `cks-sandbox`. */
export async function runCommand(sandbox: Sandbox, args: string[]): Promise<Outcome> {
  const outcome = { stdout: "", stderr: "", exitCode: 0 };
  const program = new Command("cks-sandbox")
    .description("Makes clusters in the running sandbox, and breaks and mends their VMs.")
    .addHelpText("after", EXAMPLES)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => (outcome.stdout += text),
      writeErr: (text) => (outcome.stderr += text),
      // The terminal is another process's.
      getOutHelpWidth: () => 100,
      getErrHelpWidth: () => 100,
    });
  addCommands(program, sandbox, (text) => void (outcome.stdout += `${text}\n`));
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) return { ...outcome, exitCode: error.exitCode };
    return { ...outcome, stderr: `error: ${(error as Error).message}\n`, exitCode: 1 };
  }
  return outcome;
}

function addCommands(program: Command, sandbox: Sandbox, say: (text: string) => void): void {
  program
    .command("seed")
    .description("add a running cluster that was made elsewhere, with a small workload")
    .argument("[name]", "the cluster's name", "legacy")
    .option("--workers <count>", "how many workers it has", nodeCount, 2)
    .option("--control-nodes <count>", "how many control nodes it has", nodeCount, 1)
    .option("--offering <name>", "the offering of all its nodes", "cks-2x4")
    .action(async (name: string, options: SeedOptions) => say(await seed(sandbox, name, options)));
  program
    .command("list")
    .description("show the clusters and their VMs")
    .action(async () => say(await listClusters(sandbox)));

  const onVm = (name: string, description: string): Command =>
    program.command(name).description(description).argument("<vm>", VM_HELP);
  const breakage = (vm: string): Breakage => new Breakage(sandbox, findVm(sandbox, vm));
  onVm("stop-vm", "stop a VM, which puts its cluster in Alert").action(async (vm: string) =>
    say(await breakage(vm).stop()),
  );
  onVm("start-vm", "start a stopped VM").action(async (vm: string) => say(await breakage(vm).start()));
  onVm("hang-kubelet", "make a Node NotReady while its VM runs, until the VM is rebooted")
    .option("--for-good", "a reboot does not help either")
    .action(async (vm: string, { forGood = false }: { forGood?: boolean }) =>
      say(await breakage(vm).hangKubelet(forGood)),
    );
  onVm("fail-start", "make every start of a VM fail from now on")
    .option("--on-offering <name>", "only while the VM is on this offering")
    .action((vm: string, { onOffering }: { onOffering?: string }) => say(breakage(vm).failStart(onOffering)));
  onVm("mend", "undo hang-kubelet and fail-start, and start the VM if it is stopped").action(async (vm: string) =>
    say(await breakage(vm).mend()),
  );
}
