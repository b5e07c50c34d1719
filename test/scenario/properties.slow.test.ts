import fc from "fast-check";
import { NoAnswer } from "../../provider/model/errors";
import { befall, cloud, maybe, mishap, wishes } from "../support/properties/cases";
import { creation, judgeCreation } from "../support/properties/creation";
import { hazards, judgeHazards } from "../support/properties/hazards";
import { adopted, chooseProgram, judgeRun, resume } from "../support/properties/judge";
import { canaryChange, judgeCanary, judgeRound, plainCloud, poolRound } from "../support/properties/pools";
import { judgeRenewal, renewal } from "../support/properties/renewal";
import { property } from "../support/properties/runner";
import { judgeUpkeep, upkeep } from "../support/properties/upkeep";
import { addHungryApp } from "../support/scenario/pools";

describe("random clusters", () => {
  property(
    "sequence",
    "each of a row of programs converges, pauses or is refused, exactly as the scenario demands",
    fc.record({
      cloud,
      rounds: fc.array(fc.record({ mishap, wishes, resumes: fc.boolean() }), { minLength: 1, maxLength: 3 }),
    }),
    async (journal, { cloud, rounds }) => {
      const subject = await adopted(journal, cloud);
      const { world } = subject;
      const hook = cloud.evacuated ? world.watchEvacuations() : undefined;
      let calls = 0;
      // A program that is run has no reply to lose.
      const onChange = ({ api, go }) =>
        api !== "hook" && ++calls % cloud.loseEvery === 0
          ? go().then(() => Promise.reject(new NoAnswer("lost")))
          : go();
      for (const round of rounds) {
        await befall(world, round.mishap);
        const args = await chooseProgram(subject, round.wishes, hook?.evacuate);
        await judgeRun(subject, args, { onChange });
        // Otherwise the next program meets the paused rollout.
        if (round.resumes || round === rounds.at(-1)) await resume(subject, args);
        hook?.assertHeld();
      }
    },
    {
      kept: [
        636991032, 439916094, 439916181, 439916302, 439916625, 439917172, 439917230, 731341375, 731341399, 738364439,
        738364674, 738364725, 738365496, 47690716, 47691404, 826619278, 511930003, 161676575, 161676915, 468079131,
      ],
    },
  );

  property(
    "kill",
    "after a run is killed at any call, one more converges on the same program or on another",
    fc.record({
      cloud,
      mishap,
      first: wishes,
      // Half are early, or most short plans would end before their kill.
      killAt: fc.oneof(fc.integer({ min: 1, max: 6 }), fc.integer({ min: 1, max: 40 })),
      seconds: fc.constantFrom(1, 300),
      second: maybe(wishes),
    }),
    async (journal, { cloud, mishap, first, killAt, seconds, second }) => {
      const subject = await adopted(journal, cloud);
      const { world, verdicts } = subject;
      const hook = cloud.evacuated ? world.watchEvacuations() : undefined;
      await befall(world, mishap);
      let args = await chooseProgram(subject, first, hook?.evacuate);
      let calls = 0;
      const onChange = ({ go, die }) => (++calls === killAt ? go().then(die) : go());
      await judgeRun(subject, args, { onChange });
      if (verdicts.at(-1) === "killed" || second) {
        await world.wait(seconds);
        if (second) args = await chooseProgram(subject, second, hook?.evacuate);
        await judgeRun(subject, args);
      }
      await resume(subject, args);
      if (verdicts.at(-1) === "converged") hook?.assertHeld();
    },
    {
      kept: [
        636991010, 636991441, 636991568, 439916798, 439916881, 439916883, 731341294, 731341833, 738364770, 738364827,
        738365000, 738365963, 738366054, 47690418, 826619498, 826619762, 161677355, 161677457,
      ],
    },
  );

  property(
    "pools",
    "each of a row of programs with several pools converges, also after a kill, and a canary changes one worker",
    fc.record({ cloud: plainCloud, rounds: fc.array(poolRound, { minLength: 2, maxLength: 3 }), change: canaryChange }),
    async (journal, { cloud, rounds, change }) => {
      const subject = await adopted(journal, cloud);
      // Without its budget, which a lone base worker could not keep.
      await subject.world.nodes.request("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web");
      await addHungryApp(subject.world);
      let args;
      for (const round of rounds) args = await judgeRound(subject, round);
      if (args) await judgeCanary(subject, args, change);
    },
    { share: 0.2, kept: [636991004, 738364410, 738364464, 738365344, 47691271, 5200186] },
  );

  property(
    "hazards",
    "two resources converge past a deadline, slow pods, slow jobs and a lost tag, and no data is lost",
    hazards,
    judgeHazards,
    { share: 0.3, kept: [47691218] },
  );

  property(
    "creation",
    "a new cluster is refused with nothing made, or ends as its preview announced, also after a kill",
    creation,
    judgeCreation,
    { share: 0.5, kept: [636991388, 731341053, 47690526, 47690714] },
  );

  property(
    "renewal",
    "certificates of any age end fresh or untouched, beside a resize and after a kill",
    renewal,
    judgeRenewal,
    { share: 0.1 },
  );

  property(
    "upkeep",
    "each node goes out once for its reboot, its disk and its offering, also after a pause and a kill",
    upkeep,
    judgeUpkeep,
    { share: 0.2 },
  );
});
