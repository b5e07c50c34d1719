import type { WireResponse } from "../../wire";
import type { ApiError } from "../errors";
import { UNVERIFIED } from "./authentication";

export interface Envelope {
  command: string;
  json: boolean;
}

export function successReply({ command, json }: Envelope, content: object): WireResponse {
  return reply(200, `${command.toLowerCase()}response`, content, json);
}

export function errorReply({ command, json }: Envelope, error: ApiError, commandExists: boolean): WireResponse {
  const cserrorcode = error.message === UNVERIFIED ? undefined : 9999;
  const content = { uuidList: [], errorcode: error.code, cserrorcode, errortext: error.message };
  const response = reply(
    error.code,
    commandExists ? `${command.toLowerCase()}response` : "errorresponse",
    content,
    json,
  );
  response.headers["x-description"] = error.message.replace(/[^ -~]/g, "?");
  return response;
}

function reply(status: number, key: string, content: object, json: boolean): WireResponse {
  const type = json ? "application/json" : "text/xml";
  const body = json ? JSON.stringify({ [key]: content }) : `<?xml version="1.0" encoding="UTF-8"?>${xml(key, content)}`;
  return { status, headers: { "content-type": `${type}; charset=UTF-8` }, body };
}

function xml(tag: string, value: unknown): string {
  if (value === undefined || value === null) return "";
  if (Array.isArray(value)) return value.map((item) => xml(tag, item)).join("");
  if (typeof value === "object") {
    const children = Object.entries(value).map(([name, child]) => xml(name, child));
    return `<${tag}>${children.join("")}</${tag}>`;
  }
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `<${tag}>${text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`)}</${tag}>`;
}
