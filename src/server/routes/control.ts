/** What a person can do to a run. */

import * as z from 'zod';
import { answerApproval, approvalsOf, openApprovals } from '../../engine/approvals.ts';
import { acceptRun } from '../../engine/changes.ts';
import { continueRun } from '../../engine/continue.ts';
import { cancelRun, interruptRun, pauseRun, resumeRun, steerRun } from '../../engine/control.ts';
import { rerunRun } from '../../engine/rerun.ts';
import {
  acceptedSchema,
  actorSchema,
  answerRequestSchema,
  approvalSchema,
  continueRequestSchema,
  openApprovalSchema,
  rerunRequestSchema,
  runSchema,
  steerRequestSchema,
} from '../../protocol/api.ts';
import { acceptRequestSchema } from '../../protocol/fleet.ts';
import { route } from '../route.ts';

const act = (
  verb: 'cancel' | 'pause' | 'resume' | 'interrupt',
  summary: string,
  operation: typeof cancelRun,
) =>
  route({
    method: 'POST',
    path: `/api/runs/:run/${verb}`,
    summary,
    body: actorSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => operation(engine, params.run, body.by),
  });

const answer = (verb: 'approve' | 'reject', summary: string, decision: 'approved' | 'rejected') =>
  route({
    method: 'POST',
    path: `/api/runs/:run/${verb}`,
    summary,
    body: answerRequestSchema,
    reply: approvalSchema,
    handle: (engine, { params, body }) => answerApproval(engine, params.run, decision, body),
  });

export const CONTROL_ROUTES = [
  act('cancel', 'Stop a run, keeping its work', cancelRun),
  act('pause', 'Pause a run after its current step', pauseRun),
  act('resume', 'Let a paused run go on', resumeRun),
  act('interrupt', 'Stop the current step now, and pause', interruptRun),
  route({
    method: 'POST',
    path: '/api/runs/:run/steer',
    summary: "Add text to a run's next prompt",
    body: steerRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => steerRun(engine, params.run, body),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/rerun',
    summary: 'Start a linked run',
    body: rerunRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => rerunRun(engine, params.run, body),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/continue',
    summary: 'Start a linked run that goes on from a finished one, with more to do',
    body: continueRequestSchema,
    reply: runSchema,
    handle: (engine, { params, body }) => continueRun(engine, params.run, body),
  }),
  route({
    method: 'POST',
    path: '/api/runs/:run/accept',
    summary: "Merge a run's changes into the working tree that it started from",
    reply: acceptedSchema,
    body: acceptRequestSchema,
    handle: (engine, { params, body }) => acceptRun(engine, params.run, body),
  }),
  route({
    method: 'GET',
    path: '/api/approvals',
    summary: 'The questions that wait for a person, oldest first',
    reply: z.array(openApprovalSchema),
    handle: (engine) => openApprovals(engine),
  }),
  route({
    method: 'GET',
    path: '/api/runs/:run/approvals',
    summary: 'Each question that a run has asked, with what became of it, oldest first',
    reply: z.array(approvalSchema),
    handle: (engine, { params }) => approvalsOf(engine, params.run),
  }),
  answer('approve', 'Say yes to what a run asks', 'approved'),
  answer('reject', 'Say no to what a run asks', 'rejected'),
];
