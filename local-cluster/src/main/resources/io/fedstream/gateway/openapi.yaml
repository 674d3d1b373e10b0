openapi: 3.0.3
info:
  title: fedstream gateway
  version: "1"
  license: {name: Apache-2.0, url: "https://www.apache.org/licenses/LICENSE-2.0.txt"}
  description: |
    A token belongs to one task, one client and one role: `site`, `viewer`, `coordinator` or `holder`.
    `x-roles` lists who may make each request. A request sees what was done before it.
    The token in the link that `fedstream up` prints is the operator's, who is a coordinator of every task.

    A browser's download can carry no header. So any GET may also be sent as the POST of a form of at most 4 KiB,
    with `access_token` and `filename`. The answer is then an attachment of that name.

    Only a coordinator is told about other clients. For anyone else, states and manifests lack the roster,
    other members, the metrics, the total weight and the reason for an abort.

    Schemas that name a message are proto3 JSON of the messages in `schemas/src/main/protobuf/fedstream`,
    where 64-bit integers are strings. Later releases may add fields to any answer.
servers:
  - url: /v1
security:
  - token: []

paths:
  /token:
    get:
      summary: What the token stands for
      x-roles: [site, viewer, coordinator, holder]
      responses:
        "200":
          description: The invitation.
          content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks:
    get:
      summary: The tasks that the token may see
      description: Its own, once that has started, or all for the operator. Deleted ones are left out.
      x-roles: [site, viewer, coordinator, holder]
      responses:
        "200":
          description: By name.
          content:
            application/json:
              schema:
                type: object
                required: [tasks, dashboard]
                properties:
                  dashboard: {type: string, nullable: true, description: "Flink's, for a coordinator, if the gateway knows it."}
                  tasks:
                    type: array
                    items:
                      type: object
                      required: [task, round, running, bestRound, finishReason]
                      properties:
                        task: {type: string}
                        round: {type: integer, format: int64, description: The highest that has started.}
                        running: {type: boolean, description: "A round is open, or a study is about to open one."}
                        bestRound: {type: integer, format: int64, nullable: true}
                        finishReason: {type: string, nullable: true}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: The open round, or wait for the next
      x-roles: [site, viewer, coordinator, holder]
      parameters:
        - name: after
          in: query
          description: With `wait`, waits for an open round above this number. By default any will do.
          schema: {type: integer, format: int64}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The task as it stands when the round has opened, the task is finished, or the time is up.
          content: {application/json: {schema: {$ref: "#/components/schemas/Task"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/state:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: The task's state in full, or wait for it to change
      x-roles: [site, viewer, coordinator, holder]
      parameters:
        - name: seen
          in: query
          description: With `wait`, waits for another `version` than this.
          schema: {type: integer, format: int64}
        - name: after
          in: query
          description: With `wait`, waits for an open round above this number, or until the task is finished.
          schema: {type: integer, format: int64}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The state, also if it has not changed in time. A large Start has `packedTensors`.
          content:
            application/json:
              schema:
                type: object
                required: [version, state]
                properties:
                  version: {type: integer, format: int64}
                  state: {$ref: "#/components/schemas/TaskState"}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/model:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: The model to train from
      description: The base that the open round names, or else the newest result. 404 if there is neither.
      x-roles: [site, viewer, coordinator, holder]
      responses: &download
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/File"}
        "304": {description: "`If-None-Match` has the file's ETag."}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/best:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: The best result of a study
      description: "`Fedstream-Version` is its round. 404 if no result has been scored yet, and 409 if the task is no study with a `metric`."
      x-roles: [site, viewer, coordinator, holder]
      responses: *download

  /tasks/{task}/models:
    parameters: [{$ref: "#/components/parameters/task"}]
    put:
      summary: Upload a model for a Start to name as its base or state
      x-roles: [coordinator]
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses:
        "200":
          description: Kafka has it.
          content:
            application/json:
              schema:
                type: object
                required: [sha256]
                properties: {sha256: {type: string}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/models/{sha256}:
    parameters:
      - $ref: "#/components/parameters/task"
      - {name: sha256, in: path, required: true, schema: {type: string}}
    get:
      summary: An upload, result or optimiser state of this task, by its digest
      description: Anyone but a coordinator may ask only for the newest result, the best result, and what a recent round started from.
      x-roles: [site, viewer, coordinator, holder]
      responses: *download

  /tasks/{task}/rounds/{round}/update:
    parameters:
      - $ref: "#/components/parameters/task"
      - {name: round, in: path, required: true, description: "A number, or `current` in an asynchronous task.", schema: {type: string}}
    put:
      summary: Send an update in one request
      description: |
        The gateway cuts the body into chunks of 900,000 bytes. Each parameter but `wait` becomes the record header
        of its name, unchanged, so a signature passes through. One that covers `upload` needs that parameter too.
        A holder may use it as well, for an offer or an answer in `secure`.
      x-roles: [site]
      parameters:
        - {name: weight, in: query, schema: {type: string}}
        - {name: metrics, in: query, description: A JSON object of numbers., schema: {type: string}}
        - {name: base, in: query, schema: {type: string}}
        - {name: sha256, in: query, schema: {type: string}}
        - {name: crc32, in: query, schema: {type: string}}
        - {name: signature, in: query, schema: {type: string}}
        - {name: secure, in: query, description: In a secure round., schema: {type: string}}
        - {name: format, in: query, schema: {type: string}}
        - {name: upload, in: query, schema: {type: string}}
        - {name: wait, in: query, description: Seconds to wait for the receipt., schema: {type: number, minimum: 0, default: 30}}
      requestBody: {$ref: "#/components/requestBodies/File"}
      responses: &verdict
        "200": {$ref: "#/components/responses/Accepted"}
        "202":
          description: Kafka has the update or score, and the job has not judged it yet, or sends only rejections.
          content:
            application/json:
              schema:
                type: object
                required: [detail]
                properties: {detail: {type: string}}
        "422": {$ref: "#/components/responses/Rejected"}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/rounds/{round}/score:
    parameters: [{$ref: "#/components/parameters/task"}, {$ref: "#/components/parameters/round"}]
    put:
      summary: Send a score of the model that the round started from
      description: |
        A site's first score in a round counts. Send it before the update, which may close the round. It is signed as
        an update of no bytes is. The `message` of an accepted receipt, if there is one, is a warning.
      x-roles: [site]
      parameters:
        - {name: weight, in: query, schema: {type: string}}
        - {name: metrics, in: query, description: A JSON object of numbers., schema: {type: string}}
        - {name: base, in: query, schema: {type: string}}
        - {name: sha256, in: query, schema: {type: string}}
        - {name: crc32, in: query, schema: {type: string}}
        - {name: signature, in: query, schema: {type: string}}
        - {name: secure, in: query, description: In a secure round., schema: {type: string}}
        - {name: wait, in: query, description: Seconds to wait for the receipt., schema: {type: number, minimum: 0, default: 30}}
      requestBody:
        description: In place of the parameter `metrics`.
        content: {application/json: {schema: {type: object, additionalProperties: true}}}
      responses: *verdict

  /tasks/{task}/rounds/{round}/receipt:
    parameters: [{$ref: "#/components/parameters/task"}, {$ref: "#/components/parameters/round"}]
    get:
      summary: Whether this site counts in the round
      description: 404 if it has no receipt. Just after a tus upload has ended, it waits up to 30 seconds for one.
      x-roles: [site]
      responses:
        "200": {$ref: "#/components/responses/Accepted"}
        "422": {$ref: "#/components/responses/Rejected"}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/rounds/{round}/receipts/{client}:
    parameters:
      - $ref: "#/components/parameters/task"
      - $ref: "#/components/parameters/round"
      - {name: client, in: path, required: true, schema: {type: string}}
    get:
      summary: One client's receipts in the round, the last for each record
      description: Anyone but a coordinator may ask only for its own. Those of scores have `score`.
      x-roles: [site, coordinator]
      responses:
        "200":
          description: Oldest first.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/rounds/{round}/result:
    parameters: [{$ref: "#/components/parameters/task"}, {$ref: "#/components/parameters/round"}]
    get:
      summary: A round's result
      description: |
        Waits for a round that has started and not ended. 404 if it has not ended then or took only scores, and 410 if it aborted
        or Kafka no longer holds the result.
      x-roles: [site, viewer, coordinator, holder]
      parameters: [{name: wait, in: query, schema: {type: number, minimum: 0, default: 30}}]
      responses: *download

  /tasks/{task}/rounds/{round}/request:
    parameters: [{$ref: "#/components/parameters/task"}, {$ref: "#/components/parameters/round"}]
    get:
      summary: The tickets that a secure round puts to its holders
      description: A binary `TicketRequest`. 404 unless the round is waiting for its holders, who send their answers as uploads.
      x-roles: [coordinator, holder]
      responses: *download

  /tasks/{task}/rounds/{round}/manifest:
    parameters: [{$ref: "#/components/parameters/task"}, {$ref: "#/components/parameters/round"}]
    get:
      summary: The account of a round that has ended
      description: Does not wait. 404 if the round has not ended, or was skipped.
      x-roles: [site, viewer, coordinator, holder]
      responses:
        "200":
          description: The manifest. A large Start has `packedTensors`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Manifest"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/history:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: Each round that has ended, oldest first
      description: It is sent as it is made. A list without its end was cut short.
      x-roles: [viewer, coordinator]
      parameters:
        - {name: from, in: query, description: Leaves out earlier rounds., schema: {type: integer, format: int64}}
        - {name: sites, in: query, description: "Adds `message` and `sites`. Only for a coordinator.", schema: {type: boolean, default: false}}
      responses:
        "200":
          description: As `fedstream history --json`.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/HistoryEntry"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/commands:
    parameters: [{$ref: "#/components/parameters/task"}]
    post:
      summary: Send a command, and get the job's answer
      description: |
        `task` may be left out. A Start's `base` and `state` must be models of this task. A request may be
        repeated if it has a `commandId`. A refusal is a problem of the `type` `refused`, with the fields of the job's answer.
        504 if Kafka has the command, and the job has not answered in time.
      x-roles: [coordinator]
      parameters: [{name: wait, in: query, schema: {type: number, minimum: 0, default: 30}}]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, description: The message `Command`., additionalProperties: true}}}
      responses:
        "200":
          description: The answer.
          content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/events:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: The task's events
      x-roles: [coordinator]
      parameters:
        - name: from
          in: query
          description: "`start`, `now`, or the `next` of an earlier answer."
          schema: {type: string, default: start}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: Some of the events, or none if none came in time.
          content:
            application/json:
              schema:
                type: object
                required: [events, next]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/progress:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: What the open round waits for, and where each site stands
      description: It is worked out from receipts and events, and sends the job no command.
      x-roles: [coordinator]
      parameters:
        - {name: seen, in: query, description: "With `wait`, waits for another `version` than this.", schema: {type: string}}
        - $ref: "#/components/parameters/wait"
      responses:
        "200":
          description: The progress, also if it has not changed in time.
          content: {application/json: {schema: {$ref: "#/components/schemas/Progress"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/invitations:
    parameters: [{$ref: "#/components/parameters/task"}]
    get:
      summary: Who has a valid token for the task
      x-roles: [coordinator]
      responses:
        "200":
          description: By client.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Invitation"}}}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Make a token
      description: |
        It ends when the caller's own expires or is revoked, unless the operator calls. Only the operator may invite a coordinator.
        409 if the client has a valid token, or the caller has made 1,000. 403 if Kafka does not let the gateway write tokens.
      x-roles: [coordinator]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [client]
              properties:
                client: {type: string}
                role: {type: string, enum: [site, viewer, coordinator, holder], default: site}
                expires: {type: string, description: As in `12h` or `30d`., default: 365d}
      responses:
        "201":
          description: The invitation, and this once its `token`.
          content: {application/json: {schema: {$ref: "#/components/schemas/Invitation"}}}
        default: {$ref: "#/components/responses/Problem"}

  /tasks/{task}/invitations/{invitee}:
    parameters:
      - $ref: "#/components/parameters/task"
      - {name: invitee, in: path, required: true, description: A client id., schema: {type: string}}
    delete:
      summary: Revoke a client's tokens
      description: Only the operator may revoke a coordinator. 404 if the client was never invited.
      x-roles: [coordinator]
      responses:
        "200":
          description: How many were valid.
          content:
            application/json:
              schema:
                type: object
                required: [revoked]
                properties: {revoked: {type: integer}}
        default: {$ref: "#/components/responses/Problem"}

  /uploads:
    options:
      summary: What this server supports of tus
      x-roles: [site]
      responses:
        "204": {description: "With `Tus-Version`, `Tus-Extension` and `Tus-Max-Size`."}
        default: {$ref: "#/components/responses/Problem"}
    post:
      summary: Begin an upload by tus 1.0
      description: |
        `Upload-Metadata` has `task`, `round`, and any of `weight`, `metrics`, `base`, `sha256`, `crc32`, `signature`, `secure`, `format`
        and `upload`, as in the PUT of an update. With `upload` and either digest, the same request again names the same upload,
        which is how a new process resumes. An upload lasts for a day. The body may hold the first bytes.
      x-roles: [site]
      parameters:
        - {name: Upload-Length, in: header, required: true, schema: {type: integer, format: int64, minimum: 0}}
        - {name: Upload-Metadata, in: header, required: true, schema: {type: string}}
      responses:
        "201":
          description: The upload's address ends with its id.
          headers:
            Location: {required: true, schema: {type: string}}
            Upload-Offset: {required: true, schema: {type: integer, format: int64}}
        default: {$ref: "#/components/responses/Problem"}

  /uploads/{id}:
    parameters: [{$ref: "#/components/parameters/id"}]
    head:
      summary: How much of the upload Kafka has
      x-roles: [site]
      responses:
        "200":
          description: Go on from `Upload-Offset`, on any gateway.
          headers:
            Upload-Offset: {required: true, schema: {type: integer, format: int64}}
            Upload-Length: {required: true, schema: {type: integer, format: int64}}
        default: {description: A problem without its body.}
    patch:
      summary: Add bytes, of any number
      description: 409 if `Upload-Offset` is not the upload's.
      x-roles: [site]
      parameters: [{name: Upload-Offset, in: header, required: true, schema: {type: integer, format: int64, minimum: 0}}]
      requestBody:
        content: {application/offset+octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "204":
          description: Kafka has everything before `Upload-Offset`.
          headers:
            Upload-Offset: {required: true, schema: {type: integer, format: int64}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      summary: Forget the upload. An update that is whole still counts.
      x-roles: [site]
      responses:
        "204": {description: It is forgotten.}
        default: {$ref: "#/components/responses/Problem"}

  /uploads/{id}/receipt:
    parameters: [{$ref: "#/components/parameters/id"}]
    get:
      summary: The receipt of this upload
      description: 409 if the upload lacks bytes and has no receipt.
      x-roles: [site]
      parameters: [{name: wait, in: query, schema: {type: number, minimum: 0, default: 30}}]
      responses: *verdict

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    task:
      name: task
      in: path
      required: true
      description: Percent-encoded UTF-8. Most clients drop the names `.` and `..` from a path, so write those as `.;` and `..;`.
      schema: {type: string}
    round: {name: round, in: path, required: true, schema: {type: integer, format: int64, minimum: 0}}
    id: {name: id, in: path, required: true, schema: {type: string}}
    wait:
      name: wait
      in: query
      description: Seconds. Any `wait` is cut to 300.
      schema: {type: number, minimum: 0, default: 0}

  requestBodies:
    File:
      content: {"*/*": {schema: {type: string, format: binary}}}

  responses:
    File:
      description: The file, or the one part of it that `Range` asks for. `If-Range` and `If-None-Match` take the ETag.
      headers:
        ETag: {required: true, description: The file's SHA-256 in quotes., schema: {type: string}}
        Fedstream-Format: {required: true, description: As in `safetensors`., schema: {type: string}}
        Fedstream-Version: {description: Of the model to train from. An asynchronous update names it as its `base`., schema: {type: integer, format: int64}}
      content: {application/octet-stream: {schema: {type: string, format: binary}}}
    Accepted:
      description: The update counts. The manifest is final.
      content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
    Rejected:
      description: The update does not count. The problem has the fields of the receipt too, such as `cause`.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Problem:
      description: |
        400 for a malformed request. 401 without a valid token. 403 for another task, role or client. 408 if the body
        stalled. 413 if it is too large. 429 at a limit of the token, and 503 while Kafka does not answer or the gateway
        is full: both have `Retry-After`, and the request is safe to repeat.
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Problem:
      type: object
      description: RFC 9457.
      required: [type, title, status, detail, code]
      additionalProperties: true
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string, description: One sentence that names the cause.}
        code: {type: string, description: The name of a gRPC status code.}
        cause: {type: string, description: Of a rejected update.}
    Invitation:
      type: object
      required: [task, client, role, expires]
      properties:
        task: {type: string, description: Empty for the operator.}
        client: {type: string}
        role: {type: string, enum: [site, viewer, coordinator, holder]}
        expires: {type: string, format: date-time}
        token: {type: string, description: Only in the answer that makes it.}
    Progress:
      type: object
      required: [version, stateVersion, openRound, included, closing, invitations, totalSites, totalMissing, sites]
      properties:
        version: {type: string}
        stateVersion: {type: integer, format: int64, description: The `version` of the task's state.}
        openRound: {type: integer, format: int64, nullable: true}
        included: {type: integer, format: int64, description: "Updates that count so far, or scores if the round takes only those."}
        closing: {type: boolean}
        invitations: {type: integer, description: How many tokens are valid.}
        totalSites: {type: integer, description: "On the roster, invited, or heard from."}
        totalMissing: {type: integer}
        sites:
          type: array
          description: At most 1,000, the missing first.
          items:
            type: object
            required: [client, state, missing, lastRejection]
            properties:
              client: {type: string}
              state:
                type: string
                description: "`SCORED` has sent only its score. `UNKNOWN` in a round that sends only rejections, and `IDLE` if none is open."
                enum: [SENT, SCORED, REJECTED, WAITING, NOT_DRAWN, NOT_ADMITTED, UNKNOWN, IDLE]
              missing: {type: boolean}
              lastRejection:
                type: object
                nullable: true
                required: [round, score, cause, message, time]
                properties:
                  round: {type: integer, format: int64, nullable: true}
                  score: {type: boolean, description: "It was a score, and no update."}
                  cause: {type: string}
                  message: {type: string}
                  time: {type: string, format: date-time}
    Task:
      type: object
      required: [task, openRound, config, tensors, finished]
      properties:
        task: {type: string}
        openRound: {type: integer, format: int64, nullable: true}
        trains: {type: boolean, description: "The open round wants the caller's update. False if it takes only scores, or drew other sites."}
        model: {type: string, nullable: true, description: "The SHA-256 of the model to train from. `models/{sha256}` has it even after the task has moved on."}
        config: {type: object, additionalProperties: true, description: Of the open round.}
        tensors:
          type: array
          description: What the open round expects.
          items:
            type: object
            required: [name, dtype, shape]
            properties:
              name: {type: string}
              dtype: {type: string}
              shape: {type: array, items: {type: integer, format: int64}}
        deadline: {type: string, format: date-time, nullable: true, description: As the round started with it.}
        newestResult: {type: integer, format: int64, nullable: true, description: The round that has it.}
        bestRound: {type: integer, format: int64, nullable: true, description: The round of a study that has the best result.}
        finished: {type: boolean, description: "A study or an asynchronous run has ended, or the task was deleted."}
        finishReason: {type: string, nullable: true, description: "As in `LAST_ROUND`. Null for a task that was only deleted."}
    HistoryEntry:
      type: object
      required: [round, code, members, metrics, scores, best, trains, scorers, closedAt, epsilon]
      properties:
        round: {type: integer, format: int64}
        code: {type: string, description: "`OK` if the round has a result, or took only scores."}
        members: {type: integer, format: int64}
        metrics: {type: object, additionalProperties: true, description: The weighted means of its updates' metrics.}
        scores: {type: object, additionalProperties: true, description: The weighted means of the scores of its result.}
        best: {type: boolean}
        trains: {type: boolean, description: False for the round that takes only scores.}
        scorers: {type: integer, format: int64, description: How many sites scored its result.}
        closedAt: {type: string, format: date-time}
        epsilon: {type: number, nullable: true, description: Spent so far.}
        message: {type: string, description: Why it aborted.}
        sites:
          type: object
          description: Each member, and each site that scored its result, by client id.
          additionalProperties:
            type: object
            required: [weight, norm, metrics, scoreWeight, scores]
            properties:
              weight: {type: number, nullable: true}
              norm: {type: number, nullable: true, description: The L2 norm of its change to the base.}
              metrics: {type: object, additionalProperties: true}
              scoreWeight: {type: number, nullable: true}
              scores: {type: object, additionalProperties: true}
    Receipt:
      type: object
      description: The message `Receipt`.
      required: [task, client, accepted, cause]
      additionalProperties: true
      properties:
        task: {type: string}
        client: {type: string}
        accepted: {type: boolean}
        cause: {type: string}
    TaskState: {type: object, description: The message `TaskState`., required: [task], additionalProperties: true}
    Manifest: {type: object, description: The message `Manifest`., required: [task, round, code], additionalProperties: true}
    Event: {type: object, description: The message `Event`., required: [task, type], additionalProperties: true}
