export interface Finding {
  level: "ok" | "warning" | "problem";
  subject: string;
  message: string;
}

export const finding = (level: Finding["level"], subject: string, message: string): Finding => ({
  level,
  subject,
  message,
});
