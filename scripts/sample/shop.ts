// The workflows of a made-up shop, for the stand-in to run. Each call gives one run, with that run's luck.
import { agent, call, loop, parallel, round, skill, strategy, tool } from "../../test/support/standin/index.js";
import type { Agent, Graph, Program, Random, Tool } from "../../test/support/standin/index.js";

/** What differs between the shop's versions, or between one run and the next. */
export interface Setting {
  random: Random;
  /** The new version gives Support a dearer model, and a tool that is slow and often times out. */
  isNew: boolean;
  /** The model provider is having a bad hour. */
  isOutage: boolean;
}

const MINI = { provider: "openai.responses", id: "gpt-4.1-mini", millis: 800, micros: 600 };
const SONNET = { provider: "anthropic.messages", id: "claude-sonnet-4-5", millis: 1700, micros: 9000 };
const TOOL_TIMEOUT_MILLIS = 30_000;

export class Shop {
  readonly #setting: Setting;

  constructor(setting: Setting) {
    this.#setting = setting;
  }

  answerTicket(): Program {
    const { isNew } = this.#setting;
    const invoice = isNew && this.#chance(0.7) ? [this.#flaky("FetchInvoice", 2400, 0.22, "ToolHandlerTimeout")] : [];
    const uses = [this.#lookupOrder(), ...invoice, this.#tool("SearchPolicies", 210)];
    const support = this.#agent("Support", isNew ? SONNET : MINI, uses);
    return { entry: strategy("AnswerTicket", support, this.#sendReply()) };
  }

  trackParcel(): Graph {
    const ask = call(this.#flaky("AskCarrier", 900, 0.2), this.#tool("ReadLastKnownStatus", 15));
    return strategy("TrackParcel", this.#lookupOrder(), ask, this.#sendReply());
  }

  placeOrder(): Graph {
    const charge = { ...this.#flaky("ChargeCard", 900, 0.05), secret: "PAYMENTS_API" };
    return strategy("PlaceOrder", this.#tool("ReserveStock", 60), skill("Pay", charge), this.#sendReply());
  }

  /** Pauses until someone decides, `pauseMs` later. */
  refundOrder(pauseMs: number = this.#about(20 * 60_000)): Graph {
    const approval = { do: "approve", pauseMs, rejected: this.#chance(0.1) } as const;
    const payBack = skill("PayBack", approval, this.#tool("IssueRefund", 480, { secret: "PAYMENTS_API" }));
    const [assessor, writer] = [this.#agent("Assessor", MINI, [this.#lookupOrder()]), this.#agent("Writer", MINI, [])];
    return strategy("RefundOrder", assessor, payBack, writer, this.#sendReply());
  }

  reviewSupplier(): Graph {
    const credit = skill("RateCredit", call(this.#flaky("CheckCredit", 1400, 0.25), this.#tool("ReadLastRating", 240)));
    const sanctions = skill("CheckSanctions", this.#tool("FetchList", 1100), this.#tool("MatchName", 300));
    const researcher = this.#agent("Researcher", SONNET, [this.#tool("SearchWeb", 730), this.#tool("ReadPage", 500)]);
    return strategy("ReviewSupplier", parallel(credit, sanctions, researcher), this.#tool("SaveReview", 90));
  }

  /** Takes some minutes, so that there is time to watch it. */
  writeMarketReport(): Graph {
    const chapter = () => this.#agent("Researcher", SONNET, [this.#tool("CrawlShops", 14_000)]);
    const analyst = this.#agent("Analyst", MINI, Array.from({ length: 8 }, chapter));
    return strategy("WriteMarketReport", this.#tool("ListRivals", 300), analyst, this.#tool("PublishReport", 260));
  }

  sendReminders(): Program {
    const reminders = loop(this.#setting.random.int(4, 12), this.#sendReply());
    return { entry: strategy("SendReminders", this.#tool("ListUnpaid", 170), reminders), trigger: "EveryNight" };
  }

  #chance(probability: number): boolean {
    return this.#setting.random.chance(probability);
  }

  /** Mostly near the usual value, and now and then well above it. */
  #about(usual: number): number {
    const { random } = this.#setting;
    return Math.round((usual * (random.chance(0.05) ? random.int(150, 280) : random.int(65, 135))) / 100);
  }

  #tool(name: string, millis: number, more?: Partial<Tool>): Tool {
    return tool(name, this.#about(millis), more);
  }

  #flaky(name: string, millis: number, failureRate: number, error = "ToolHandlerFailed"): Tool {
    if (!this.#chance(failureRate)) return this.#tool(name, millis);
    if (error !== "ToolHandlerTimeout") return this.#tool(name, millis, { error });
    return tool(name, TOOL_TIMEOUT_MILLIS, { error, timeoutMs: TOOL_TIMEOUT_MILLIS });
  }

  #lookupOrder(): Tool {
    return this.#tool("LookupOrder", 95, { secret: "SHOP_API", memory: "Orders" });
  }

  #sendReply(): Tool {
    return this.#tool("SendReply", 140, { secret: "MAIL_API" });
  }

  #agent(name: string, { millis, micros, ...model }: typeof MINI, uses: (Tool | Agent)[]): Agent {
    const refused = { attemptsMs: [400, 410, 395], error: "AgentDecisionProviderRetryLimitExceeded", httpStatus: 503 };
    const think = () =>
      this.#setting.isOutage && this.#chance(0.4)
        ? refused
        : round(this.#about(millis), { costMicros: this.#about(micros) });
    return agent(name, [...uses.map((use) => ({ round: think(), use })), { round: think() }], { model });
  }
}
