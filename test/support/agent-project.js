/** A project whose shell has a real agent program, talking to the scripted model. */
import { onTestFinished } from 'vitest';
import { agentEnvironment } from './agents.js';
import { startModel } from './model-server.js';
import { Project } from './project.js';

export async function agentProject(runtime, script, files) {
  const model = await startModel(script);
  onTestFinished(() => model.close());
  const project = new Project(files);
  Object.assign(project.env, agentEnvironment(runtime, model, project.dir));
  return { project, model };
}
