const KINDS = new Map([
  ["chat", "LLM"],
  ["generate_content", "LLM"],
  ["text_completion", "LLM"],
  ["embeddings", "EMBEDDING"],
  ["retrieval", "RETRIEVER"],
  ["invoke_agent", "AGENT"],
  ["execute_tool", "TOOL"],
]);

/** The `openinference.span.kind` of a GenAI operation, or of a plain span. Phoenix shows a span without one as unknown. */
export const inferenceKindOf = (operation: string | undefined): string => KINDS.get(operation ?? "") ?? "CHAIN";
