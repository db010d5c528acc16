import type { Command } from 'commander';
import type { Invocation } from '../command.ts';
import { defineRequest } from '../request-command.ts';

export function define(command: Command, invocation: Invocation): void {
  defineRequest(command, invocation, 'suspend');
}
