import { BUILT_IN_MAPPINGS } from "../../src/formats/index.js";
import { Conversion } from "../../src/ingest/conversion.js";
import { documentOf, type Segment } from "./standin/index.js";

/** The encoded spans of some segments, made in process. */
export async function batchOf(segments: Segment[], { level = "summary", caller = {} } = {}) {
  const conversion = new Conversion({ mappings: BUILT_IN_MAPPINGS, level, strict: true } as any, { caller });
  const blocks: Buffer[] = [];
  await conversion.read(
    segments.map((segment) => ({ value: documentOf(segment), name: "test" })),
    (converted) => {
      if (converted.kind === "refused") throw new Error(converted.refusal.message);
      for (const { block } of converted.blocks) blocks.push(block);
    },
  );
  return { block: Buffer.concat(blocks), count: conversion.tally.spans };
}
