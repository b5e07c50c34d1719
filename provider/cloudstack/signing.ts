import { createHmac } from "node:crypto";

export function sign(parameters: Readonly<Record<string, string>>, secretKey: string): string {
  // The server sorts names as they were sent, and lower-cases only afterwards.
  const text = Object.keys(parameters)
    .sort()
    .map((name) => `${name}=${encodeLikeJava(parameters[name] ?? "")}`)
    .join("&");
  return createHmac("sha1", secretKey).update(text.toLowerCase()).digest("base64");
}

// encodeURIComponent would leave ~ ! ' ( ) bare, and the server would not.
function encodeLikeJava(value: string): string {
  return new URLSearchParams({ v: value }).toString().slice("v=".length).replaceAll("+", "%20");
}
