import fc from "fast-check";
import { expect, test } from "vitest";
import { guard } from "../../src/mapping/guards.js";
import { EXPORTED_CLASSES } from "../../src/model/mappings.js";
import { FUZZING } from "../support/fuzzing.js";

const words = (text: string) => text.trim().split(/\s+/);
const RANDOM = "aB3dE5gH7jK9mN1pQ2rS4tU6";
const UUID = "9147da7d-a108-473d-a46e-0fede7f86c25";

// Put together here, so that secret scanners find nothing in this file.
const KEYS = words(
  "sk- sk-proj- sk-ant-api03- sk_live_ rk_test_ ghp_ github_pat_ glpat- xoxb- AIza hf_ npm_ gsk_ xai- hvs. nvapi- tvly- Bearer:",
).map((prefix) => prefix + RANDOM);
const CREDENTIALS = [
  ...KEYS,
  `AKIA${"A1".repeat(8)}`,
  `eyJ${RANDOM}.${RANDOM}.x`,
  RANDOM.repeat(2),
  `dapi${"0a".repeat(16)}`,
  "sk-abc123",
  "TOUBA_SHOULD_NOT_LEAK",
];

test.each(CREDENTIALS)("the credential %s is left out, also inside a ref", (credential) => {
  for (const value of [credential, `tool:shop/${credential}`, `run-${credential}`])
    for (const fieldClass of EXPORTED_CLASSES) expect(guard(fieldClass, value)).toBeUndefined();
});

test.each(
  words(String.raw`
    /home/ann/x /etc/hosts ~/x ./a ../a C:\Users\ann C:/Users/ann \\server\share file:///a tool:/var/run/x tool:shop/../x
    tool:shop/C:/x module:/srv/app/main.touba ann@example.com https://example.com/a postgres://u:p@h/db password:hunter2
    api_key=abc value:literal:hello user:hunter2@db token:${RANDOM} ${RANDOM}/K7MD/bPxRfiCYE1 tool:shop//tmp/x $HOME/x
    run-/tmp/x run_/var/lib/x x#/tmp/a x+/tmp/a`),
)("%s is left out", (value) => {
  for (const fieldClass of EXPORTED_CLASSES) expect(guard(fieldClass, value)).toBeUndefined();
});

test.each([
  ...words(`
    tool:shop/Charge tool:shop/home/Page strategy:Users/admin/List tool:shop/Résumé tool:店/注文 tool:auth/RefreshApiKey
    secret:shop/api_key tool:task-management-service-v2/Run tool:risk-assessment-pipeline/Score tool:@acme/pkg@1.2.3/Do
    type:List<shop/Order> node:graph:strategy:shop/Main:12 tool:shop/ConvertUtf8ToBase64ThenSha256DigestV2Value`).map(
    (value) => ["ref", value] as const,
  ),
  ...words(`
    run-1 trigger-runner-2 run-${UUID} admission:${UUID} run:sha256:${"ab12".repeat(16)} 01ARZ3NDEKTSV4RRFFQ69G5FAV
    V1StGXR8_Z5jdHi6B-myT -StGXR8_Z5jdHi6B run_2027-01-02T09:00:00.000Z`).map((value) => ["id", value] as const),
  ...words(`
    gpt-4o-2024-08-06 claude-3-5-sonnet@20240620 us.anthropic.claude-3-7-sonnet-20250219-v1:0 @cf/meta/llama-3-8b
    meta-llama/Llama-3.1-70B-Instruct llama3.1:8b-instruct-q4_K_M ft:gpt-4o-mini:acme::9AbCdEf1 models/gemini-2.5-pro
    arn:aws:bedrock:us-east-1::foundation-model/x claude-opus-4[1m]`).map((value) => ["code", value] as const),
])("the %s %s is kept", (fieldClass, value) => {
  expect(guard(fieldClass, value)).toBe(value);
});

test("no class admits text that JSON would have to escape", () => {
  const start = fc.constantFrom("", "a", "12", "ab".repeat(16), "2027-01-02");
  const rest = fc.string({ unit: fc.constantFrom(...'a1"\\\n\0é', "\ud800"), maxLength: 3 });
  const property = fc.property(fc.constantFrom(...EXPORTED_CLASSES), start, rest, (fieldClass, a, b) => {
    const kept = String(guard(fieldClass, a + b));
    expect(JSON.stringify(kept)).toBe(`"${kept}"`);
  });
  fc.assert(property, FUZZING);
});
