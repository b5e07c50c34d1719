import { CloudStackClient } from "../../../provider/cloudstack/client";
import { Cloud } from "../../../provider/cloudstack/cloud";
import type { HttpRequest } from "../../../provider/io/http";
import { json, scriptedChannel } from "../io/scripted-channel";

export const credentials = {
  apiUrl: "https://cloud.example.com/client/api",
  apiKey: "canary-key",
  secretKey: "canary-secret",
  tls: {},
  where: "the environment",
};

export const reply = (content: object) => json(200, { anyresponse: content });
export const refusal = (errorcode: number, errortext?: string) =>
  json(errorcode, { errorresponse: { uuidList: [], errorcode, errortext } });
export const fieldsOf = ({ body }: HttpRequest) => Object.fromEntries(new URLSearchParams(body));

export function scriptedCloud(...script: Parameters<typeof scriptedChannel>) {
  const scripted = scriptedChannel(...script);
  const client = new CloudStackClient(credentials, scripted.channel);
  return { ...scripted, client, cloud: new Cloud(client) };
}
