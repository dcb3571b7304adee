import { MessageChannel, type MessagePort } from "node:worker_threads";

type Views = (Uint8Array | null | undefined)[];

let closedPort: MessagePort | undefined;

/** The buffers that can be moved to another thread rather than copied: those that nothing else shares. */
export function movable(views: Views): ArrayBuffer[] {
  const buffers: ArrayBuffer[] = [];
  for (const view of views)
    if (view?.length && view.length === view.buffer.byteLength) buffers.push(view.buffer as ArrayBuffer);
  return buffers;
}

/**
 * Frees buffers now, by moving them to a closed port; they are empty afterwards. Left to garbage collection, a backlog's
 * buffers pile up by tens of MiB, which the allocator then never gives back.
 */
export function free(views: Views): void {
  if (!closedPort) (closedPort = new MessageChannel().port1).close();
  closedPort.postMessage(undefined, movable(views));
}
