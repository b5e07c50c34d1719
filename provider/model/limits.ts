/** Far above real use. docs/security.md states them. */
export const LIMITS = {
  replyBytes: 64 * 1024 * 1024,
  pages: 1000,
  listedItems: 200_000,
  guestOutputBytes: 1024 * 1024,
  fileBytes: 4 * 1024 * 1024,
  poolSize: 5000,
  inputListLength: 1000,
} as const;
