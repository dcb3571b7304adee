// Each file in deploy/ meets the tool that will read it, where that tool is packaged; .ci/package installs them.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { runCli, startCli, startReceiver, tempFolder, until } from "../support/cli.js";
import { freePort, run, start, urlIn } from "../support/processes.js";
import { failing, journalIn, runOf, ticket } from "../support/ticket.js";
import { CHECKOUT } from "./native-module.js";

const pathOf = (name: string) => join(CHECKOUT, "deploy", name);
const textOf = (name: string) => readFileSync(pathOf(name), "utf8");
const MANIFESTS = ["kubernetes/deployment.yaml", "kubernetes/job.yaml"];

/** Runs a file's own command line and variables, with a journal, a backend and a state folder of ours. */
async function expectToDeliver([command, , ...flags]: string[], variables = {}) {
  const receiver = await startReceiver();
  const journal = journalIn(tempFolder(), runOf(failing, 1));
  const env = { ...variables, OTEL_EXPORTER_OTLP_ENDPOINT: receiver.url };
  const { code, stderr } = await runCli([command, journal, ...flags, "--once"], { env });
  expect(code, stderr).toBe(0);
  expect(receiver.requests.find(({ path }) => path === "/v1/traces")!.spans).toHaveLength(2);
}

describe("Kubernetes", () => {
  /** An API server on loopback, without nodes. Returns kubectl for it. */
  async function startCluster() {
    const [folder, token] = [tempFolder(), randomUUID()];
    const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
    const port = await freePort();
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    writeFileSync(join(folder, "key.pem"), privateKey.export({ type: "pkcs1", format: "pem" }));
    writeFileSync(join(folder, "tokens.csv"), `${token},admin,admin,system:masters\n`);
    const urls = [`--listen-client-urls=${etcd}`, `--advertise-client-urls=${etcd}`, `--listen-peer-urls=${peer}`];
    start("etcd", [...urls, `--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`], {
      cwd: folder,
    });
    const server = start(
      "kube-apiserver",
      [
        `--etcd-servers=${etcd}`,
        `--secure-port=${port}`,
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--cert-dir=.",
        "--token-auth-file=tokens.csv",
        "--service-account-issuer=test",
        "--service-account-key-file=key.pem",
        "--service-account-signing-key-file=key.pem",
      ],
      { cwd: folder },
    );
    const access = [`--server=https://127.0.0.1:${port}`, `--token=${token}`, "--certificate-authority=apiserver.crt"];
    const kubectl = (args: string[], input = "") =>
      run("kubectl", [...access, "--kubeconfig=/dev/null", "--cache-dir=cache", ...args], { cwd: folder, input });
    const label = ["label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted"];
    await until(() => server.alive() && kubectl(label).catch(() => false), 120_000);
    return kubectl;
  }

  test("an API server takes both manifests under the restricted policy", { timeout: 180_000 }, async () => {
    const kubectl = await startCluster();
    const create = (text: string) => kubectl(["create", "--dry-run=server", "--warnings-as-errors", "-f-"], text);
    for (const text of MANIFESTS.map(textOf)) {
      await expect(create(text.replace("readOnly:", "readonly:"))).rejects.toThrow("unknown field");
      await until(() =>
        create(text.replace("runAsNonRoot: true", "")).then(
          () => false,
          (error) => /PodSecurity/.test(error),
        ),
      );
      expect(await create(text)).toContain("created");
    }
  });

  test.each(MANIFESTS)("the sidecar of %s cannot harm the application, and delivers", async (name) => {
    const pod = parse(textOf(name)).spec.template.spec;
    const [sidecar] = pod.initContainers;
    expect(pod.securityContext).not.toHaveProperty("fsGroup");
    expect(Object.keys(sidecar).filter((key) => key.endsWith("Probe"))).toEqual([]);
    expect(sidecar.restartPolicy).toBe("Always");
    expect(sidecar.resources.limits).not.toHaveProperty("cpu");
    expect(sidecar.volumeMounts).toContainEqual({ ...pod.containers[0].volumeMounts[0], readOnly: true });
    await expectToDeliver(sidecar.args, Object.fromEntries(sidecar.env.map(({ name, value }) => [name, value ?? ""])));
  });
});

test("Compose takes its file, and asks for the journal's place", async () => {
  const resolve = (variables: object) =>
    run("docker-compose", ["-f", pathOf("compose.yaml"), "config"], { env: { ...process.env, ...variables } });
  await expect(resolve({ TOUBA_USER: "1:1" })).rejects.toThrow("TOUBA_DIR");
  const service = parse(await resolve({ TOUBA_USER: "1:1", TOUBA_DIR: "/project/.touba" })).services["touba-otel"];
  expect(service.volumes[0]).toMatchObject({ source: "/project/.touba", read_only: true });
  await expectToDeliver(service.command);
});

test("systemd takes the unit", async () => {
  // It reports an unknown key without failing.
  expect(await run("sh", ["-c", 'systemd-analyze verify "$0" 2>&1', pathOf("touba-otel.service")])).toBe("");
  const line = /^ExecStart=.*? touba-otel (.*)/m.exec(textOf("touba-otel.service"))![1];
  await expectToDeliver(line.replace("%S", tempFolder()).split(" "));
});

describe("Prometheus", () => {
  test("promtool takes the page of metrics, and it has all that the alerts read", async () => {
    const journal = journalIn(tempFolder(), runOf(ticket, 1));
    const cli = startCli(["watch", journal, "--out", join(tempFolder(), "out"), "--listen", "127.0.0.1:0"]);
    const url = await until(() => urlIn(cli.stderr));
    const page = await until(async () => {
      const text = await (await fetch(`${url}/metrics`)).text();
      return text.includes("touba_approval_wait") ? text : undefined;
    });
    await run("promtool", ["check", "metrics"], { input: page });
    const scraped = textOf("alerts.yaml").match(/touba_otel_(?!exit_)\w+/g)!;
    for (const name of scraped) expect(page).toContain(`# TYPE ${name} `);
  });

  test("each alert fires on its own trouble, and none on a healthy daemon", async () => {
    const troubles = {
      Down: ['up{job="touba-otel"}', "1+0x420", "0+0x420"],
      JournalNearlyFull: ["touba_otel_journal_fullness_ratio", "0.5+0x420", "0.9+0x420"],
      Problem: ['touba_otel_problems{code="JournalDenied"}', "1 stale", "1+0x420"],
      NoJournal: ['touba_otel_problems{code="SourceMissing"}', "1 stale", "1+0x420"],
      ReadingBehind: ["touba_otel_read_lag_seconds", "2+0x420", "0+60x420"],
      DeliveryBehind: ["touba_otel_delivery_lag_seconds", "2+0x420", "0+60x420"],
      SpansParked: ["touba_otel_parked_spans", "0+0x420", "3+0x420"],
      SpansRejected: ['touba_otel_problems{code="SpansRejected"}', "1 stale", "1+0x420"],
      RunsQuarantined: ["touba_otel_quarantined_runs", "0+0x420", "1+0x420"],
      RunsVanished: ['touba_otel_problems{code="SegmentsVanished"}', "1 stale", "1+0x420"],
      SlowRead: ["touba_otel_journal_lock_hold_max_seconds", "0.004+0x420", "2+0x420"],
      MetricsLost: ["touba_otel_metrics_lost_timestamp_seconds", "60+0x420", "0+60x420"],
      EndedWithProblem: ['touba_otel_exit_problems{code="SpansQueued"}', "1", "_x400 1"],
    };
    const alerts = parse(textOf("alerts.yaml")).groups[0].rules.map(({ alert }) => alert);
    expect(Object.keys(troubles).map((name) => `ToubaOtel${name}`)).toEqual(alerts);
    const expr = 'count by (alertname) (ALERTS{alertstate="firing"})';
    const firing = (series: string, values: string, samples: object[]) => ({
      interval: "1m",
      input_series: [{ series, values }],
      promql_expr_test: [{ expr, eval_time: "7h", exp_samples: samples }],
    });
    const tests = Object.entries(troubles).flatMap(([name, [series, healthy, troubled]]) => [
      firing(series, healthy, []),
      firing(series, troubled, [{ labels: `{alertname="ToubaOtel${name}"}`, value: 1 }]),
    ]);
    const file = join(tempFolder(), "tests.yaml");
    writeFileSync(file, stringify({ rule_files: [pathOf("alerts.yaml")], tests }));
    await run("promtool", ["check", "rules", pathOf("alerts.yaml")]);
    expect(await run("promtool", ["test", "rules", file])).toContain("SUCCESS");
  });
});
