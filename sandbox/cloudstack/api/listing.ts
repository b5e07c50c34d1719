import { ApiError } from "../errors";
import type { Named, Row } from "../records";
import type { Call } from "./command";
import { long, type Parameters, text } from "./parameters";

export const PAGING: Parameters = { page: long, pagesize: long, keyword: text };

/** One page of a list reply. With no match it has neither a count nor an array. */
export function listReply<T>(call: Call, key: string, rows: T[], render: (row: T) => object | undefined): object {
  const page = pageOf(call, rows, key.startsWith("kubernetes") ? 530 : 431).flatMap((row) => render(row) ?? []);
  return { count: rows.length > 0 ? rows.length : undefined, [key]: page.length > 0 ? page : undefined };
}

function pageOf<T>({ cloud, args }: Call, rows: T[], tooLargeCode: number): T[] {
  const [page, size, cap] = [args.number("page"), args.number("pagesize"), cloud.settings.pageCap];
  if (size === -1) {
    if (page !== undefined) throw new ApiError(431, "Can't specify page parameter when pagesize is -1 (Unlimited)");
    return rows;
  }
  if (page === undefined && size === undefined) return rows.slice(0, cap);
  if (page === undefined) throw new ApiError(431, '"page" parameter is required when "pagesize" is specified');
  if (size === undefined) throw new ApiError(431, '"pagesize" parameter is required when "page" is specified');
  if (size > cap) throw new ApiError(tooLargeCode, `Page size can't exceed max allowed page size value: ${cap}`);
  return rows.slice((page - 1) * size, page * size);
}

/** Whether a filter is absent or equals the value. Like SQL, it ignores case. */
export function equals({ args }: Call, filter: string, value: string | boolean | undefined): boolean {
  const wanted = args.text(filter);
  return wanted === undefined || wanted.toLowerCase() === value?.toString().toLowerCase();
}

/** Whether `keyword` is absent or is in one of the values. As in SQL's LIKE, `_` and `%` are wildcards. */
export function hasKeyword({ args }: Call, ...values: string[]): boolean {
  const keyword = args.text("keyword");
  if (keyword === undefined) return true;
  const pieces = keyword.split("%").map((piece) => {
    return new RegExp(piece.replace(/[.*+?^${}()|[\]\\]/g, "\\$&").replaceAll("_", "."), "is");
  });
  return values.some((value) => {
    let rest = value;
    return pieces.every((piece) => {
      const found = piece.exec(rest);
      if (found !== null) rest = rest.slice(found.index + found[0].length);
      return found !== null;
    });
  });
}

export function hasId(call: Call, row: Row): boolean {
  return equals(call, "id", row.id);
}

/** The three filters that most lists share. */
export function matches(call: Call, row: Named): boolean {
  return hasId(call, row) && equals(call, "name", row.name) && hasKeyword(call, row.name);
}
