// Drives the console and the screener's app in real browsers. `.ci/checks/console` runs it.

import "./console/access.ts";
import "./console/apps.ts";
import "./console/calls.ts";
import "./console/events.ts";
import "./console/firefox.ts";
import "./console/library.ts";
import "./console/list.ts";
import "./console/network.ts";
import "./console/questions.ts";
import "./console/tasks.ts";
import "./console/typing.ts";
