// Signs in through Chromium, with the official clients and the console. `.ci/checks/sign-in` runs it.

import "./sign-in/acting.ts";
import "./sign-in/clients.ts";
import "./sign-in/conformance.ts";
import "./sign-in/console.ts";
import "./sign-in/pages.ts";
