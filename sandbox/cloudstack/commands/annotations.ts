import type { Command } from "../api/command";
import { equals, hasId, hasKeyword, listReply, PAGING } from "../api/listing";
import { required, text } from "../api/parameters";
import { canAccess, requireAccess } from "../api/scope";
import type { Cloud } from "../cloud";
import { invalid, refuse } from "../errors";
import type { Annotation } from "../records";

const TABLES = new Map<string, "clusters" | "vms" | "networks">([
  ["KUBERNETES_CLUSTER", "clusters"],
  ["VM", "vms"],
  ["NETWORK", "networks"],
]);

function annotationReply(cloud: Cloud, note: Annotation): object {
  return {
    id: note.id,
    entitytype: note.entityType,
    entityid: note.entity.id,
    entityname: note.entity.name,
    annotation: note.text,
    userid: note.author.id,
    username: note.author.name,
    adminsonly: false,
    created: cloud.date(note.created),
  };
}

export const annotationCommands: Command[] = [
  {
    name: "addAnnotation",
    parameters: { entitytype: required(text), entityid: required(text), annotation: text },
    answer(call) {
      const { cloud, args, user } = call;
      const entityType = args.text("entitytype") ?? "";
      const table = TABLES.get(entityType) ?? invalid(`Invalid entity type ${entityType}`);
      const entity = cloud.table(table).get(args.text("entityid") ?? "");
      if (entity === undefined || entity.removed) refuse(`Could not find an entity with id ${args.text("entityid")}`);
      requireAccess(call, entity.owner);
      const fields = { text: args.text("annotation") ?? "", author: user, created: cloud.clock.now() };
      return { annotation: annotationReply(cloud, cloud.insert("annotations", { entityType, entity, ...fields })) };
    },
  },
  {
    name: "listAnnotations",
    parameters: { ...PAGING, id: text, entitytype: text, entityid: text },
    answer(call) {
      const notes = call.cloud
        .all("annotations")
        .filter((note) => canAccess(call.user.account, note.entity.owner) && hasId(call, note))
        .filter((note) => equals(call, "entitytype", note.entityType) && equals(call, "entityid", note.entity.id))
        .filter((note) => hasKeyword(call, note.text));
      return listReply(call, "annotation", notes.reverse(), (note) => annotationReply(call.cloud, note));
    },
  },
  {
    name: "removeAnnotation",
    parameters: { id: required(text) },
    answer({ cloud, args, user }) {
      const note = args.row("annotations", "id");
      if (note === undefined || note.removed) refuse(`Could not find an annotation with id ${args.text("id")}`);
      if (note.author !== user && user.account.role !== "Admin") {
        refuse(`Only administrators or entity owner users can delete annotations, cannot remove annotation ${note.id}`);
      }
      note.removed = true;
      return { annotation: annotationReply(cloud, note) };
    },
  },
];
