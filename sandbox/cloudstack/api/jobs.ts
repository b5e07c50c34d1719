import type { Cloud } from "../cloud";
import { ApiError, invalid, messageOf } from "../errors";
import type { Job, JobOutcome } from "../records";
import { Task } from "../task";
import type { AsyncCommand, Call } from "./command";
import { UUID } from "./parameters";

const KEPT_FOR_MS = 24 * 3600_000;

export function submitJob(call: Call, command: AsyncCommand): { id?: string; jobid: string } {
  const { cloud, user } = call;
  const { id, instance, work } = command.submit(call);
  // Checked only now, so a create that repeats its job id has already left a second cluster behind.
  const jobid = customJobId(call) ?? cloud.newId();

  let announce: (outcome: JobOutcome) => void = () => undefined;
  const done = new Promise<JobOutcome>((resolve) => (announce = resolve));
  const finish = (outcome: JobOutcome): void => {
    if (job.outcome !== undefined) return;
    job.outcome = outcome;
    job.completed = cloud.clock.now();
    announce(outcome);
  };
  const javaClass = `org.apache.cloudstack.api.command.user.${command.javaClass}`;
  const job = cloud.insert("jobs", { user, javaClass, instance, created: cloud.clock.now(), done, finish }, jobid);

  const task = new Task(cloud);
  task
    .sleep(0)
    .then(() => work(task))
    .then(
      (result) => finish({ ok: true, result }),
      (error) => finish({ ok: false, code: error instanceof ApiError ? error.code : 530, text: messageOf(error) }),
    );
  return { id, jobid };
}

function customJobId({ cloud, args }: Call): string | undefined {
  const id = args.text("customjobid");
  if (id === undefined) return undefined;
  if (!UUID.test(id)) invalid(`UUID: ${id} doesn't follow the UUID format`);
  if (cloud.table("jobs").has(id)) invalid(`UUID: ${id} already exists so can't create/update with custom id`);
  return id;
}

export function unfinishedJobs(cloud: Cloud): Job[] {
  return cloud.all("jobs").filter((job) => job.outcome === undefined);
}

export function eraseOldJobs(cloud: Cloud): void {
  const jobs = cloud.table("jobs");
  for (const job of jobs.values()) {
    if (cloud.clock.now() - job.created < KEPT_FOR_MS) return;
    if (job.outcome !== undefined) jobs.delete(job.id);
  }
}

/** The management server stops: its jobs fail, and whatever they were doing stays half done. */
export function abandonJobs(cloud: Cloud): void {
  cloud.epoch++;
  const text = "job cancelled because of management server restart or shutdown";
  for (const job of unfinishedJobs(cloud)) job.finish({ ok: false, code: 530, text, bare: true });
}
