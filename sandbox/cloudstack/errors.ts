/** A refusal as the API reports it. The code is also the HTTP status, unless a job reports it. */
export class ApiError extends Error {
  constructor(
    readonly code: number,
    text: string,
  ) {
    super(text);
  }
}

/** Nearly every refusal of CKS, and every refusal of a VM job, has code 530. */
export function refuse(text: string): never {
  throw new ApiError(530, text);
}

export function invalid(text: string): never {
  throw new ApiError(431, text);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
