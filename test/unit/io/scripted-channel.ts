import assert from "node:assert/strict";
import type { Channel } from "../../../provider/io/channel";
import type { HttpRequest, HttpResponse } from "../../../provider/io/http";

export type Answer = HttpResponse | Error;

export const text = (status: number, body: string, headers = {}): HttpResponse => ({ status, body, headers });
export const json = (status: number, body: object, headers = {}) => text(status, JSON.stringify(body), headers);

/** A channel on virtual time. It gives the answers in turn, or asks a function for each. */
export function scriptedChannel(
  script: Answer[] | ((request: HttpRequest) => Answer),
  overrides: Partial<Channel> = {},
) {
  const requests: HttpRequest[] = [];
  const pauses: number[] = [];
  let now = Date.parse("2030-01-02T03:04:05Z");
  const channel: Channel = {
    async send(request) {
      requests.push(request);
      const answer = Array.isArray(script) ? script[requests.length - 1] : script(request);
      assert.ok(answer, `Request ${requests.length} was not expected.`);
      if (answer instanceof Error) throw answer;
      return answer;
    },
    clock: {
      now: () => now,
      async sleep(ms) {
        pauses.push(ms);
        now += ms;
      },
    },
    patienceMs: 60_000,
    onRetry() {},
    remember: (_key, read) => read(),
    async beforeChange() {},
    ...overrides,
  };
  return { channel, requests, pauses };
}
