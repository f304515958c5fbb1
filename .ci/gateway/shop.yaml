# Each parameter and field is required, so Prism refuses a request in which it cannot find one.
# Prism cannot read `spaceDelimited`, or a list in a path, so only the Rust tests cover those.
openapi: 3.1.0
info: { title: Shop, version: "1" }
security: [{ key: [] }]
components:
  securitySchemes:
    key: { type: apiKey, in: header, name: X-Api-Key }
  responses:
    Fine:
      description: Fine.
      content:
        application/json:
          example: { fine: true }
  schemas:
    Ids: { type: array, minItems: 2, items: { type: integer } }
    Range:
      type: object
      required: [from, to]
      properties: { from: { type: integer }, to: { type: integer } }
paths:
  /paths/{simple}/{label}/{matrix}:
    get:
      operationId: paths
      parameters:
        - { name: simple, in: path, required: true, schema: { type: integer } }
        - { name: label, in: path, required: true, style: label, schema: { type: integer } }
        - { name: matrix, in: path, required: true, style: matrix, explode: true, schema: { type: integer } }
      responses: &fine
        "200": { $ref: "#/components/responses/Fine" }
  /queries:
    get:
      operationId: queries
      parameters:
        - { name: repeated, in: query, required: true, schema: { $ref: "#/components/schemas/Ids" } }
        - { name: commas, in: query, required: true, explode: false, schema: { $ref: "#/components/schemas/Ids" } }
        - { name: pipes, in: query, required: true, style: pipeDelimited, explode: false, schema: { $ref: "#/components/schemas/Ids" } }
        - { name: deep, in: query, required: true, style: deepObject, explode: true, schema: { $ref: "#/components/schemas/Range" } }
        - { name: X-Ids, in: header, required: true, schema: { $ref: "#/components/schemas/Ids" } }
      responses: *fine
  /json:
    put:
      operationId: json
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Range"
                - { required: [note], properties: { note: { type: [string, "null"] } } }
      responses: *fine
  /form:
    post:
      operationId: form
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [name, count]
              properties: { name: { type: string, enum: ["é & co"] }, count: { type: integer } }
      responses: *fine
  /multipart:
    post:
      operationId: multipart
      requestBody:
        required: true
        content:
          multipart/form-data:
            schema:
              type: object
              required: [name, file]
              properties: { name: { type: string, enum: [Ada] }, file: { type: string, format: binary } }
      responses: *fine
