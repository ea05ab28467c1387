// The question before a job is deleted.

import { byId, choiceIn } from "./dom.js";
import { isUnfinished, jobName } from "./job.js";

const dialog = byId("delete-dialog");

// The second half of a double click may land on a button that has just appeared.
dialog.onclick = (event) => {
  if (event.detail > 1) event.preventDefault();
};

export async function confirmDeletion(job) {
  const verb = isUnfinished(job) ? "Stop and delete" : "Delete";
  byId("delete-title").textContent = `${verb} “${jobName(job)}”?`;
  return (await choiceIn(dialog)) === "delete";
}
